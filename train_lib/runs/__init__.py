"""The only code that knows what a run's folder, or a sweep's, holds."""
