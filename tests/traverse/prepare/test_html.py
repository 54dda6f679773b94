import hashlib

import pytest
from markdownify import MarkdownConverter

from tests.traverse.prepare.test_cases import CASES, prepared_text
from traverse.base.notices import Code
from traverse.base.prepared import PreparationFailed, PrepareOptions
from traverse.errors import InvalidJob
from traverse.prepare.content import check_options, prepare

URL = "https://shop.example/hats/list.html"
MENU = '<nav><a href="/">Home</a> <a href="/hats" id="hats">Hats</a></nav>'


def text_of(html, **options):
    return prepare(html, "html", PrepareOptions(**options), url=URL).text


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<p><b>Price:</b> <em>$5</em> a <code>day</code>", "Price: $5 a day"),
        ("<p>Was <del>$9</del> now $5", "Was ~~$9~~ now $5"),
        ("<p>1. [a] *b* _c_ \\ # <q>d</q>", '1. [a] *b* _c_ \\ # "d"'),
        ("<h2>Opening<br>hours</h2>Daily", "## Opening hours\n\nDaily"),
        ("<dl><dt>Weight<dd>900 g</dl>", "Weight\n900 g"),
        ("<ol start=4><li>One<ul><li>Inner</ul><li>Two</ol>", "4. One\n  - Inner\n5. Two"),
        ("<ol reversed><li>Silver<li>Gold</ol>", "2. Silver\n1. Gold"),
        ("<ol><li value=7>Hat<li>Cap<li value=x>Fez</ol>", "7. Hat\n8. Cap\n9. Fez"),
        ("Was <del>$9<div>$8</div><ul><li><s>$7</s></ul>$6</del> $5", "Was ~~$9~~\n~~$8~~\n\n- ~~$7~~\n\n~~$6~~ $5"),
        ("<label><input type=radio checked>Yes</label><label><input type=radio>No</label>", "[x] Yes [ ] No"),
        ("<div><input type=checkbox id=menu></div>Cap", "Cap"),
        ("<select><option>S<option selected>M</select><select><option value='' selected>Pick", "S M (selected) Pick"),
        ("<blockquote>Well made.</blockquote>", "> Well made."),
        ("<pre><div>a  b</div><div>c</div>d<br>e</pre>", "```\na  b\nc\nd\ne\n```"),
        ("<input value='12 Quay St'><input type=password value=hunter2>", "12 Quay St"),
        ("<p>Fee\u200e \u200b5\x07\ud83d", "Fee 5\ufffd"),
        ("<?xml version='1.0'?><html><head><script src='a.js'/></head><body>Open</body></html>", "Open"),
    ],
)
def test_markup_becomes_text_that_is_easy_to_quote(html, expected):
    assert text_of(html) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<span>Red</span><span>Large</span>", "Red Large"),
        ("<span>Price:</span><span>$5</span>", "Price: $5"),
        ("<span>$20</span><span>$15</span>", "$20 $15"),
        ("<b>12</b><b>34</b>", "12 34"),
        ("Rooms<span>12</span>", "Rooms 12"),
        ("<span>5</span>Reviews", "5 Reviews"),
        ("10<sup>3</sup> m<sup>2</sup> H<sub>2</sub>O", "10^3 m2 H2O"),
        ("10<sup>-6</sup> in 2024.<sup>3</sup> $19.<sup>99</sup>", "10^-6 in 2024.^3 $19.99"),
        ("<span>$1,2</span><span>50.00</span>", "$1,250.00"),
        ("<span>1</span><span>.25</span><span>0,00 €</span>", "1.250,00 €"),
        ("<span>$19.9</span><span>9</span>", "$19.99"),
        ("<span lang=EN>No. 20</span><span lang=EN style='letter-spacing:.1pt'>24</span>", "No. 2024"),
        ("<span>4,5</span><span>12 votes</span>", "4,5 12 votes"),
        ("<span>€4,50</span><span>1 left</span>", "€4,50 1 left"),
        ("<span>$1,250</span><span>50.00</span>", "$1,250 50.00"),
        ("<span>$9</span><span>$</span><span>5</span>", "$9 $5"),
        ("<span lang=en style=font-size:2em>19</span><span lang=en>99</span>", "19 99"),
        ("<span lang=en>19</span><span lang=en style=margin-left:1em>99</span>", "19 99"),
        ("<button>yes</button><button>no</button>", "yes no"),
        ("<a href=#a>one</a><a href=#b>two</a>", "one two"),
        ("<mark>978</mark>0316", "9780316"),
        ("1<!-- -->99", "199"),
        ("$1<span hidden>x</span>99", "$199"),
        ("<span>12</span><span>,</span><span>50</span><span>€</span>", "12,50€"),
        ("<code><span>get</span><span>Name</span></code>", "getName"),
    ],
)
def test_separate_values_do_not_fuse_and_whole_ones_do_not_split(html, expected):
    assert text_of(html) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("See<a href=' ../a b'> hats </a>now", "See [hats](https://shop.example/a%20b) now"),
        ("<base href=/v2/><a href=x>X</a>", "[X](https://shop.example/v2/x)"),
        ("<a href=/1><h3>Cap</h3><p>$5</p></a>", "### [Cap](https://shop.example/1)\n\n$5"),
        ("<a href='tel:555'><i></i></a>", "[555](tel:555)"),
        ("<a href='javascript:go()'>Go</a> <a href=' DATA:text/plain,x'>Get</a>", "Go Get"),
        ("<img alt=Cap src='data:image/gif;base64,AA' data-src=c.png>", "![Cap](https://shop.example/hats/c.png)"),
        ("<img src='/track?n=1' width=1 height=1>", ""),
    ],
)
def test_links_and_images_are_absolute_and_carry_no_payload(html, expected):
    assert text_of(html) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<div role=img aria-label='4.5 out of 5 stars'><i title='1 star'></i></div>", "4.5 out of 5 stars"),
        ("<a href=#reviews><span aria-label='4 stars'>★★★★</span></a>", "★★★★ 4 stars"),
        ("<span aria-label='Note : 4,5'></span>", "Note : 4,5"),
        ("<li><svg><title>Not included</title></svg>SSO", "- Not included SSO"),
        ("<img src=a.png alt='3 stars'><img src=b.png alt='Cap 3'>", "3 stars"),
        (
            "<table><tr><td>SSO<td><i aria-label=Nein></i><td><svg><title>Ja</title></svg><td><input type=checkbox>",
            "| SSO | Nein | Ja | [ ] |",
        ),
        ("<table><tr><td><svg aria-label=truck></svg>Post<td>1<td><a href=/e><i title=Edit></i>", "| Post | 1 |  |"),
        ("<svg><title>ic_search_24</title></svg><button aria-label='5 stars'></button>", ""),
        ("<div aria-label='Slide 2'></div><div role=group aria-label='1 / 5'></div>", ""),
        ("<span aria-label='5 stars'>Five stars</span><i hidden aria-label='1 star'></i>", "Five stars"),
    ],
)
def test_a_label_is_kept_where_it_is_the_value(html, expected):
    assert text_of(html, links=False) == expected


@pytest.mark.parametrize("html", ["\ufeff<frameset><frame src=a.html></frameset>", "<iframe src=a.html></iframe>"])
def test_a_page_of_frames_says_where_its_text_is(html):
    prepared = prepare(html, "html")

    assert prepared.text == ""
    assert ["only frames" in notice.message for notice in prepared.notices] == [True]


def test_links_do_not_inherit_a_password():
    assert prepare("<a href=a>A</a>", "html", url="https://me:pw@shop.example/").text == "[A](https://shop.example/a)"


def test_links_can_be_left_out():
    assert text_of("<h1><a href=/a>Cap</a><img src=c.png alt=Photo></h1>", links=False) == "# Cap"


def test_flat_text_has_no_markup():
    html = "<h1>Cap</h1><ul><li><a href=/a>Red</a></ul><table><tr><th>Size<th>Fee<tr><td>7<td>12</table>"
    prepared = prepare(html, "html", PrepareOptions(prep="text"))

    assert prepared.mode == "text"
    assert prepared.text == "Cap\n\nRed\n\nSize Fee\n7 12"


def test_a_failed_conversion_falls_back_to_flat_text(monkeypatch):
    monkeypatch.setattr(MarkdownConverter, "convert_hN", None)
    prepared = prepare("<h1>Cap</h1>", "html")

    assert prepared.mode == "text"
    assert prepared.text == "Cap"
    assert [notice.code for notice in prepared.notices] == [Code.UNCLASSIFIED]


def test_spanning_cells_keep_every_value_in_its_column():
    html = """<table><caption>Fees</caption><tr><th>Hall<th colspan=2>Fee<th>Note
        <tr><td rowspan=2>North<td>1<td>2<td rowspan=9>Cash<tr><td><td>3<tbody><tr><td>South<td>4</table>"""

    assert text_of(html).splitlines() == [
        "Fees",
        "| Hall | Fee |  | Note |",
        "| --- | --- | --- | --- |",
        "| North | 1 | 2 | Cash |",
        "| North |  | 3 | Cash |",
        "| South | 4 |",
    ]


def test_a_layout_table_keeps_its_paragraphs():
    paragraphs = [f"Paragraph {number}." for number in range(12)]

    assert text_of("<table><tr><td>Menu<td><p>" + "<p>".join(paragraphs)).split("\n\n") == ["Menu", *paragraphs]


def test_the_title_and_descriptive_meta_tags_come_first():
    html = """<svg><title>Icon</title></svg><title>Cap</title><meta property=og:title content=Cap>
        <meta name=Author content='A. Hatter'><meta name=csrf-token content=abc><p>Wool"""

    assert text_of(html) == "Cap\nauthor: A. Hatter\n\nWool"
    assert text_of(html, drop=("title", "meta")) == "Wool"


def test_scripts_and_nonces_do_not_change_the_text():
    page = """<meta name=csrf content={0}><script nonce={0}>t="{0}"</script><style nonce={0}></style><p id={0}>Cap
        <script type=application/ld+json>{{"id":"{0}"}}</script><input type=hidden value={0}><!--{0}-->
        <noscript><img src=/pixel?{0}></noscript><iframe src=/ad?{0}>{0}</iframe>"""

    assert text_of(page.format("one")) == text_of(page.format("two")) == "Cap"


def test_all_that_is_pruned_is_reported_in_one_warning():
    prepared = prepare(f"{MENU}<p>Cap<p hidden>Gone<footer><ul><li><a href=/t>Terms</a></ul>Quay St</footer>", "html")
    (notice,) = prepared.notices

    assert prepared.text == "Cap\n\nQuay St"
    assert notice.code is Code.NAVIGATION_PRUNED
    assert "4 characters of hidden text, 8 characters of navigation, 5 characters of footer links" in notice.message


@pytest.mark.parametrize(
    "html",
    [
        "<nav aria-label=Breadcrumb><a href=/a>Wanted</a></nav>",
        "<nav><a href=/>Home</a> Wanted: 555 0100</nav>",
        "<nav><a href=/>Home</a><p>Wanted text that an unclosed element has swallowed, with all the rest of the page",
        "<footer><ul><li>Wanted, Quay St</ul></footer>",
        "<a href=#more>More</a><p>Intro</p><div id=more hidden>Wanted</div>",
        "<h3><button aria-expanded=false>Question</button></h3> <div hidden>Wanted</div>",
        "<p>Intro</p><div role=tabpanel hidden>Wanted</div>",
        "<p>Question<div class=faq-answer style='display: none;'>Wanted</div>",
        "<x-a><template shadowrootmode=open><x-b><template shadowrootmode=open>Wanted</template></x-b></template>",
        "<p>Loading</p><div hidden id=S:0>Wanted</div>",
        "<body style='display:none'>Wanted",
        "<div style='visibility:hidden'><h1>Wanted</h1></div>",
        "<p>Intro<div x-show=open style='display: none;'>Wanted</div>",
        "<p data-tab=specs>Specs<div id=specs hidden>Wanted</div>",
        "<p>Intro<div data-tab-content=2 hidden>Wanted</div>",
        "<div class=product-tabs><div>Intro</div><div hidden>Wanted</div></div>",
        "<table><tr><td>Intro<tr hidden><td>Wanted</table><p><button>Show all</button>",
        "<div class=review>Intro</div><div class=review hidden>Wanted</div><p><a href=#>3 more</a>",
        "<p>Intro <span hidden>Wanted</span> <button class=show-more>Mehr</button>",
        "<nav><a href=/1><h3>Wanted</h3></a><a href=/1>19,99 €</a></nav>",
        "<p>A page with a card<div><h2>Post</h2><footer><ul><li><a href=/u>Wanted</a></ul></footer></div><p>"
        + "Text " * 9,
        "<div class=card><h2>Post</h2><footer><ul><li><a href=/u>Wanted</a></ul></footer></div>",
        "<div>A<footer><ul><li><a href=/u>Wanted</a></ul></footer></div><footer>Shop</footer>",
        "<p>Intro<p style='border:none;overflow:hidden'>Wanted",
    ],
)
def test_text_that_may_hold_a_value_is_not_pruned(html):
    prepared = prepare(html, "html")

    assert "Wanted" in prepared.text
    assert prepared.notices == []


@pytest.mark.parametrize(
    "html",
    [
        "<nav><a href=/>Unwanted</a><a href=/g>Gifts under $50</a><a href=/c>Cap $5</a><a>A</a><a>B</a></nav>",
        "<p>Cap $5 <span hidden>Unwanted</span></p><button>Show all</button>",
        "<ul><li>Cap $5<li hidden>Unwanted</ul><button>Buy</button>",
        "<div id=page><p>Cap $5</p><div><footer><ul><li><a href=/t>Unwanted</a></ul></footer></div></div>",
    ],
)
def test_what_stands_near_content_is_still_pruned(html):
    text = text_of(html)

    assert "Cap $5" in text
    assert "Unwanted" not in text


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"prune": False}, "Home Hats Cap Ad"),
        ({"keep": ("nav",)}, "Home Hats Cap Ad"),
        ({"keep": ("#hats",)}, "Hats Cap Ad"),
        ({"drop": (".ad",)}, "Cap"),
        ({"drop": ("html",), "keep": ("main",)}, "Cap"),
        ({"drop": ("*",)}, ""),
    ],
)
def test_a_job_chooses_what_is_pruned(options, expected):
    assert text_of(f"{MENU}<main>Cap</main><p class=ad>Ad", links=False, **options).split() == expected.split()


@pytest.mark.parametrize("selector", ["", "div[", "//div", "p >"])
def test_a_bad_selector_is_named(selector):
    options = PrepareOptions(drop=(selector,))
    with pytest.raises(InvalidJob, match="is not a CSS selector"):
        check_options(options)
    with pytest.raises(PreparationFailed, match="is not a CSS selector"):
        prepare("<p>Cap", "html", options)


def test_structured_data_is_appended_on_request():
    html = """<script type=application/ld+json>{"@context":"x","name":"Cap &amp; Co","offers":[{"price":5.5}]}</script>
        <p>Wool<div itemscope hidden><meta itemprop=sku content=C-1><span itemprop=brand>Hatter</span></div>"""

    assert text_of(html) == "Wool"
    assert text_of(html, structured_data=True) == (
        "Wool\n\nname: Cap & Co\noffers[0].price: 5.5\n\nsku: C-1\nbrand: Hatter"
    )


def test_the_version_changes_with_the_output():
    """If this fails because the text changed on purpose, raise the revision in page.py and record both here."""
    digest = hashlib.sha256("\0".join(map(prepared_text, CASES)).encode()).hexdigest()[:16]
    revision, *libraries = prepare("", "html").version.split("+")

    assert revision == "traverse-html-6"
    assert digest == "12f7eb5afefbbed5"
    assert [library.partition("@")[0] for library in libraries] == ["selectolax", "markdownify", "ada-url"]


def test_a_session_id_is_left_out_of_the_text_without_links_too():
    html = "".join(f"<a href='/{name}?sid=0a1b2c3d4e5f6a7b8c'>{name}</a> " for name in "ab")
    html += "<p>See https://shop.example/c?sid=0a1b2c3d4e5f6a7b8c"
    prepared = prepare(html, "html", PrepareOptions(links=False), url="https://shop.example/")

    assert prepared.text.endswith("See https://shop.example/c")
