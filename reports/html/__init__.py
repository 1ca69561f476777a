"""The report: one offline page. Python decides what it says, and its scripts draw that."""
