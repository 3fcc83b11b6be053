"""One typed function per command, which the command, the workflow and Python all call."""
