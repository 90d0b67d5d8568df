"""Downloads models from Hugging Face, and exports those that are not published as ONNX."""

from benchmarks.models import export_command, published_speech, published_text, published_vision

if __name__ == "__main__":
    recipes = [*published_text.RECIPES, *published_vision.RECIPES, *published_speech.RECIPES]
    export_command.main({recipe.__name__: recipe for recipe in recipes})
