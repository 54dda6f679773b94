import io

from PIL import Image, ImageDraw, ImageFont


def picture(phrases, size=(420, 120), mode="RGB", background="white"):
    """`phrases` maps a position to the text that is drawn there."""
    image = Image.new(mode, size, background)
    for position, text in phrases.items():
        ImageDraw.Draw(image).text(position, text, "black", ImageFont.load_default(28))
    return image


def saved(image, form="PNG", **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return file.getvalue()
