"""Running a program on shards: the driver loop, schedules, message delivery and checkpoints."""
