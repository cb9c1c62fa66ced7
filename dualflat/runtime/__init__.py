"""What every layer shares: the compiler, threads, progress bars and errors."""
