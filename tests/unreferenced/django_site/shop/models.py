from django.db import models
from easy_thumbnails.fields import ThumbnailerImageField


class Product(models.Model):
    photo = ThumbnailerImageField(upload_to="photos", blank=True, max_length=200)
    manual = models.FileField(upload_to="manuals/%Y", blank=True)
    gallery = models.JSONField(default=list)
    description = models.TextField(blank=True)
