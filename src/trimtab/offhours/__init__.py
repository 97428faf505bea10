"""Off-hours sleep: schedules, the plan, and the audit."""
