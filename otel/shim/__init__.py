"""Instruments the model SDKs inside an app. Nothing here may raise into the app or change a result."""
