"""What the code and maths checks share: findings, and the code blocks of an answer."""
