"""What is being learned: lapping, racing, or any Gymnasium env with Box spaces."""
