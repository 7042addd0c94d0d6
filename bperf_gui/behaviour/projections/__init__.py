"""What is measured of a service once its requests are known: CPU, memory, messages, the machine."""
