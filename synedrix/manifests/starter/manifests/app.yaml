# yaml-language-server: $schema=../.schemas/manifest.json
manifest_version: 1
kind: app
name: shop
version: 1
status: canonical
