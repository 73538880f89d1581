"""Deals with a manifest that dbt wrote for another target, as it does in the same place."""

from tablewatch.monitor.dbt.manifest import Manifest
from tablewatch.monitor.model.errors import UserError

Schemas = dict[str, str]
"""Each model's database and schema, by its id."""


def schemas_of(manifest: Manifest) -> Schemas:
    return {
        key: ".".join(filter(None, (node.database, node.schema_name)))
        for key, node in manifest.nodes.items()
        if node.resource_type == "model" and not node.is_ephemeral
    }


def require_same_target(before: Schemas, now: Schemas) -> None:
    """Or one `dbt build --target dev` would end the watch on production, and nobody would know."""
    models = sorted(before.keys() & now.keys())
    if models and all(before[key] != now[key] for key in models):
        raise UserError(
            f"the manifest is now of another target, with {now[models[0]]} in place of"
            f" {before[models[0]]}: write the old target's again, or restart to watch the new one"
        )


def retarget(manifest: Manifest, watched: str, other: str) -> None:
    """Puts what dbt builds in the `other` schema into the `watched` one, custom schemas too."""
    for node in manifest.nodes.values():
        schema = node.schema_name or ""
        # One name may begin the other, as "prod" does "prod_ci".
        owners = [each for each in (watched, other) if _is_of(schema, each)]
        if max(owners, key=len, default=None) == other:
            node.schema_name = watched + schema[len(other) :]


def _is_of(schema: str, target_schema: str) -> bool:
    return f"{schema}_".casefold().startswith(f"{target_schema}_".casefold())
