"""What an augmentation and a method are, and how they combine."""
