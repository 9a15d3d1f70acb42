name: greeter
version: 1.0.0
description: A web page that needs no Docker
defaults:
  port: 8099
