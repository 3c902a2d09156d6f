"""What every layer needs: errors, settings, names and safe storage."""
