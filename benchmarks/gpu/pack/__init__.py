"""What runs on a borrowed machine with a GPU. ../pack_gpu.py packs it with the compiler."""
