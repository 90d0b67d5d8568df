"""Downloads models from Hugging Face, and exports those that are not published as ONNX."""

import export_command
import published_speech
import published_text
import published_vision

if __name__ == "__main__":
    recipes = [*published_text.RECIPES, *published_vision.RECIPES, *published_speech.RECIPES]
    export_command.main({recipe.__name__: recipe for recipe in recipes})
