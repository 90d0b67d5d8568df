"""classify.py DIGITS.so IMAGE.npy classifies a handwritten digit with a compiled model."""

import sys

import modelc
import numpy as np

if len(sys.argv) != 3:
    sys.exit(__doc__)

model = modelc.load(sys.argv[1])
image = np.load(sys.argv[2])
probabilities = model.run({"image": image})["probabilities"][0]
print(f"digit {probabilities.argmax()}, with probability {probabilities.max():.3f}")
