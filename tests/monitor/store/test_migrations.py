from tests.migrations import assert_migrations_make_the_schema


def test_the_migrations_make_what_a_new_store_has(tmp_path):
    assert_migrations_make_the_schema(str(tmp_path / "state.db"))
