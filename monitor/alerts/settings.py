"""The `alerts` setting."""

from datetime import timedelta

from checks.fields import Duration, Model


class AlertSettings(Model):
    group_wait: Duration = timedelta(seconds=30)
