"""The GitHub Action's steps. action.yml runs each through steps.sh."""
