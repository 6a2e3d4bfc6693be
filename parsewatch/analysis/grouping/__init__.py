"""What a failure type is made of: its signatures' wordings, its title and its weekly state."""
