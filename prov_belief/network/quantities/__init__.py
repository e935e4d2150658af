"""The numeric model of quantities. Only ``readings`` knows the network; the rest takes arrays."""
