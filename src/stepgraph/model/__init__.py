"""What users write their programs against."""
