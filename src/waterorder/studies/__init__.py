"""The three studies, each with its plan, jobs, analysis and chapter."""
