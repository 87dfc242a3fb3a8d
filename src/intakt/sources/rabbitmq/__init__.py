"""A RabbitMQ queue."""
