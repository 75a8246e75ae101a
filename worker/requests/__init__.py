"""What a job can be asked to do. These are the queue's and the HTTP API's public format."""
