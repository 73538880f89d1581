"""The names by which a service knows a message, and its thread, when it sees them again."""

from hashlib import blake2b

from tablewatch.monitor.alerts.messages import Message, Receipt


def message_key(message: Message) -> str:
    """The same on every try. An id alone would recur in another daemon, or in a new store."""
    title = message.alert and message.alert.title
    identity = f"{message.id} {message.queued_at.timestamp()} {title}"
    return f"tablewatch-{blake2b(identity.encode(), digest_size=16).hexdigest()}"


def thread_key(message: Message, first: Receipt | None) -> str:
    """The key of the thread's first message, with which that one's receipt starts."""
    return first[0] if first else message_key(message)
