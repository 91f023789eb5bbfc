"""A small Django project. `fill` uploads files and prints those that it abandons, and `open` reads all the rest."""

import io
import json
import os
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urlparse

import django
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import call_command, execute_from_command_line
from PIL import Image

MEDIA = Path("storage/media").absolute()
THUMBNAIL = {"size": (8, 8), "crop": True}

url = urlparse(os.environ["DJANGO_DATABASE_URL"])
database = {"NAME": url.path[1:], "USER": url.username, "PASSWORD": url.password}
database |= {"ENGINE": "django.db.backends.postgresql", "HOST": url.hostname, "PORT": url.port}
settings.configure(
    DATABASES={"default": database},
    INSTALLED_APPS=["easy_thumbnails", "shop", *os.environ.get("MORE_APPS", "").split()],
    MEDIA_ROOT=str(MEDIA),
    MEDIA_URL="https://cdn.example.com/media/",
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
)
django.setup()

from shop.models import Product


def picture():
    png = io.BytesIO()
    Image.new("RGB", (32, 32)).save(png, "PNG")
    return ContentFile(png.getvalue())


def set_photo(product, name):
    product.photo.save(name, picture())
    return [product.photo.name, product.photo.get_thumbnail(THUMBNAIL).name]


def fill():
    call_command("migrate", run_syncdb=True, verbosity=0)
    abandoned = []
    for name in ["chair", "café table", "стол", "椅子 (2)"]:
        product = Product.objects.create()
        abandoned += set_photo(product, f"{name} first.png")
        set_photo(product, f"{name}.png")
        product.manual.save(f"{name}.pdf", ContentFile(b"manual"))
        product.gallery = [{"src": default_storage.save(f"gallery/{name} side.png", picture())}]
        inline = default_storage.url(default_storage.save(f"editor/{name} & detail.png", picture()))
        product.description = f'<p><img alt="" src="{inline}?width=300"></p>'
        product.save()
        abandoned.append(default_storage.save(f"editor/{name} draft.png", picture()))
    abandoned += [product.photo.name, product.photo.get_thumbnail(THUMBNAIL).name, product.manual.name]
    abandoned += [product.gallery[0]["src"], unquote(inline.removeprefix(settings.MEDIA_URL))]
    product.delete()
    for path in MEDIA.rglob("*"):
        os.utime(path, (1_600_000_000, 1_600_000_000))
    print(json.dumps([f"media/{name}" for name in abandoned]))


def open_all():
    for product in Product.objects.all():
        thumbnail = product.photo.get_thumbnail_name(THUMBNAIL)
        inline = unquote(re.search(r"/media/(.*)\?", product.description)[1])
        for name in [product.photo.name, thumbnail, product.manual.name, product.gallery[0]["src"], inline]:
            assert default_storage.open(name).read(), name
    print(Product.objects.count())


{"fill": fill, "open": open_all}.get(sys.argv[1], execute_from_command_line)()
