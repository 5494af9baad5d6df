"""What a file of questions holds, and what is odd about it. No model is involved."""
