"""What a CI service prints around a job's output. These give no results."""
