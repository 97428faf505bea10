"""What each container should request, from its usage."""
