"""What the studies share as a workflow: states, records, costs, jobs and the report's page."""
