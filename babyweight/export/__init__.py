"""What any exported model promises: its signature, and how it is loaded, asked and compared."""
