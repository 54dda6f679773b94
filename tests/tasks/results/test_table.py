"""A run's values as rows and columns."""

from datetime import date

import pytest

from tasks.control import resume
from tasks.model.stored_run import Caps
from tests.tasks.results.table_runs import SITE, schema
from tests.tasks.simulation.world import ENVIRON
from traverse.errors import InvalidJob

PRICE = schema(price="number")
OFFERS = schema(**{"offers[].name": "string", "offers[].price": "number"})
SHOP = [*schema(title="string"), *OFFERS]
TWO = [("offers[0].name", "Lamp"), ("offers[1].name", "Desk"), ("offers[1].price", 7)]
NESTED = schema(**{"offers[].name": "string", "offers[].sizes[].cm": "number", "tags[]": "string"})
SIZES = [*TWO[:2], ("offers[0].sizes[0].cm", 1), ("offers[0].sizes[1].cm", 2), ("tags[0]", "new"), ("tags[1]", "red")]


def test_a_page_is_a_row_of_typed_values(shop):
    fields = schema(sku="string", price="number", since="date", note="string")
    shop.read(fields, [("sku", "007"), ("price", 5), ("since", "2031-03-04")])

    assert list(shop.table()) == [
        {"url": f"{SITE}/0", "status": "success", "sku": "007", "price": 5.0, "since": date(2031, 3, 4), "note": None}
        | {"conflicts": None, "unsupported": None}
    ]


def test_a_page_that_was_not_read_has_no_row(shop):
    shop.read(PRICE, [], sources=[f"{SITE}/gone", f"{SITE}/0"])

    assert shop.column("url") == [f"{SITE}/0"]


def test_a_page_that_the_budget_left_unread_has_no_row(shop):
    shop.read(PRICE, [], [], [], budget={"maxProviderCalls": 1})

    assert shop.column("status") == ["success"]


def test_a_running_run_has_rows_only_for_pages_that_have_ended(shop):
    shop.prepare(PRICE, [], listing="id,url\n1,@/0\n").start()

    assert list(shop.table()) == []


def test_fields_keep_apart_from_the_tables_own_columns_and_each_other(shop):
    fields = schema(**dict.fromkeys(["url", "conflicts", "field.url", "a[].b", "a.b"], "string"))
    shop.read(fields, [("url", "/x")])

    (row,) = shop.table()

    assert list(row)[2:-2] == ["field.field.url", "field.conflicts", "field.url", "field.a.b", "a.b"]
    assert row["url"] == f"{SITE}/0"
    assert row["field.field.url"] == "/x"


def test_items_are_the_rows_if_all_fields_are_in_one_list(shop):
    assert shop.read(OFFERS, TWO, []).column("offers.price") == [None, 7]


def test_a_dot_asks_for_pages_whose_lists_line_up(shop):
    assert shop.read(OFFERS, TWO, []).column("offers.price", rows=".") == [[None, 7], None]


@pytest.mark.parametrize("rows", ["offers", "offers[]"])
def test_a_pages_fields_repeat_and_outlast_a_lack_of_items(shop, rows):
    shop.read(SHOP, [("title", "Full"), *TWO], [("title", "Bare")])

    assert shop.column("title", rows=rows) == ["Full", "Full", "Bare"]


def test_an_inner_list_gives_rows_that_repeat_the_outer_item(shop):
    rows = shop.read(NESTED, SIZES).table(rows="offers.sizes")

    assert [(row["offers.name"], row["offers.sizes.cm"]) for row in rows] == [("Lamp", 1), ("Lamp", 2), ("Desk", None)]


def test_inner_and_sibling_lists_stay_lists(shop):
    rows = shop.read(NESTED, SIZES).table(rows="offers")

    assert [(row["offers.sizes.cm"], row["tags"]) for row in rows] == [([1, 2], ["new", "red"]), (None, ["new", "red"])]


def test_a_wrong_list_is_refused_with_the_right_one(shop):
    with pytest.raises(InvalidJob, match=r"no list 'ofers'.*offers"):
        shop.read(SHOP, []).table(rows="ofers")


def test_equal_candidates_make_one_value(shop):
    (row,) = shop.read(PRICE, [("price", 5.5, "nine"), ("price", "5.50"), ("price", 5.5)]).table()

    assert row["price"] == 5.5
    assert row["conflicts"] is None
    assert row["unsupported"] is None


@pytest.mark.parametrize(("on_conflict", "cell"), [(None, None), ("first", 9), ("all", [9, 5])])
def test_candidates_that_differ_fill_the_cell_only_on_request(shop, on_conflict, cell):
    (row,) = shop.read(PRICE, [("price", 9), ("price", 5)]).table(on_conflict=on_conflict)

    assert row["price"] == cell
    assert row["conflicts"] == {"price": [9, 5]}


def test_a_conflict_within_a_list_cell_names_its_item(shop):
    shop.read(SHOP, [*TWO, ("offers[1].price", 8)])

    assert shop.column("conflicts") == [{"offers[1].price": [7, 8]}]


def test_a_value_that_failed_its_check_stays_and_is_named(shop):
    (row,) = shop.read(PRICE, [("price", 5, "6")]).table()

    assert row["price"] == 5
    assert row["unsupported"] == ["price"]


@pytest.mark.parametrize("value", ["ask us", 2.5, True])
def test_a_value_of_another_type_goes_to_conflicts(shop, value):
    (row,) = shop.read([{"path": "n", "type": "number", "format": "integer"}], [("n", value)]).table()

    assert row["n"] is None
    assert row["conflicts"] == {"n": [value]}
    assert row["unsupported"] == ["n"]


def test_evidence_stands_beside_its_value(shop):
    (row,) = shop.read(PRICE, [("price", 5)]).table(evidence=True)

    assert list(row)[2:-2] == ["price", "price.excerpt", "price.locator", "price.check", "price.page"]
    assert row["price.excerpt"] == "Entry a: 5"
    assert row["price.check"] == "supported"


def test_the_evidence_of_a_conflict_stands_with_its_candidates(shop):
    (conflicts,) = shop.read(PRICE, [("price", 9), ("price", 5)]).column("conflicts", evidence=True)

    assert [each["excerpt"] for each in conflicts["price"]] == ["Entry a: 9", "Entry b: 5"]


def test_every_input_row_comes_back_in_its_place(shop):
    shop.read(PRICE, [("price", 5)], listing="id,url\n01,\n02,@/0\n03,@/gone\n04,@/0#again\n")

    assert [(row["input.id"], row["status"], row["price"]) for row in shop.table()] == [
        ("01", "skipped", None),
        ("02", "success", 5),
        ("03", "failed", None),
        ("04", "success", 5),
    ]
    assert shop.run.notes["input-without-url"].detail == "line 2"


def test_an_input_row_without_items_keeps_a_row(shop):
    assert shop.read(OFFERS, TWO, [], listing="id,url\na,@/0\nb,@/1\n").column("input.id") == ["a", "a", "b"]


def test_a_crawled_page_has_its_seeds_input(shop):
    more = {f"{SITE}/": '<a href="/0">Lamp</a>'}
    shop.read(PRICE, [("price", 5)], listing="id,url\na,@/\n", more=more, crawl={})

    assert [(row["url"], row["input.id"]) for row in shop.table()] == [(f"{SITE}/", "a"), (f"{SITE}/0", "a")]


def test_inputs_outlast_a_resume(shop):
    pages = [[("price", n)] for n in range(3)]
    shop.read(PRICE, *pages, listing="id,url\nc,@/2\nb,@/1\na,@/0\n", budget={"maxProviderCalls": 1})
    resume.resume(shop.stores, shop.run.id, Caps(calls=9), ENVIRON, lease_ms=0)

    assert [(row["input.id"], row["price"]) for row in shop.finish().table()] == [("c", 2), ("b", 1), ("a", 0)]


@pytest.mark.parametrize(
    ("listing", "inputs"),
    [
        ('url,a\n@/0, 007 \n@/0,"x\r\n# y"\n', [{"a": " 007 "}, {"a": "x\r\n# y"}]),
        ('url, a, b\n@/0, Lamp, "x, y"\n', [{"a": "Lamp", "b": "x, y"}]),
        ("a,url,a,,\n1,@/0,2,3,\n", [{"a": "1", "a.2": "2", "column4": "3"}]),
        ("@/0;Corner shop\n", [{"column2": "Corner shop"}]),
        ("Shops;\nid;Product page\n1;\n2;@/0\n", [{"id": "1"}, {"id": "2"}]),
        ("link,image\n,@/a.png\n@/0,\n", [{"image": f"{SITE}/a.png"}, {"image": ""}]),
        ("id\turl\n1\n2\t@/0\n", [{"id": "1"}, {"id": "2"}]),
        ("id,url\n" + "1,\n" * 300 + "2,@/0\n", [{"id": "1"}] * 300 + [{"id": "2"}]),
        ("url,was\n@/0?token=hunter2,@/0?token=hunter2\n", [{"was": f"{SITE}/0"}]),
        ("url,\n@/0,\n", [{}]),
    ],
    ids=range(10),
)
def test_input_cells_are_as_written(shop, listing, inputs):
    rows = shop.read(PRICE, [], listing=listing).table()

    assert [{key[6:]: cell for key, cell in row.items() if key.startswith("input.")} for row in rows] == inputs


def test_a_row_that_reads_as_a_comment_is_noted(shop):
    shop.read(PRICE, [], listing="order,url\n# Old ones, see @/\n#1001,@/0\n1002,@/0\n")

    assert shop.run.notes["input-commented"].detail == "line 3"


def test_a_table_without_any_url_is_refused(shop):
    with pytest.raises(InvalidJob, match="holds no URL"):
        shop.read(PRICE, listing="id,url\n1,\n")


def test_a_changed_input_cell_makes_another_job(shop):
    digests = {shop.read(PRICE, [], listing=f"id,url\n{cell},@/0\n").run.job_digest for cell in "ab"}

    assert len(digests) == 2
