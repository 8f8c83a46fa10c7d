"""What the tests share: the programs under test, guests, and generated traces."""
