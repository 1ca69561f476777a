"""`init`: from a project's workflows and a sample of its output to the text of its logscan files."""
