"""What each API needs in the body of a question, beyond the conversation itself."""
