import csv
import os
import re
import runpy
import shutil
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest

from headrace.sources.website.pages import Page
from headrace.sources.website.responses import Document
from support.project import REPOSITORY, real_data

extract = runpy.run_path(str(REPOSITORY / "extract/web_text.py"))
timestamps = runpy.run_path(str(REPOSITORY / "transform/web_text.py"))["timestamps"]

WIB = timezone(timedelta(hours=7))


def page_of(html, url="https://example.org/a/d-1/b"):
    return Page.of(Document(url, "text/html", "", "", html.encode()), None)


def article(body="<p>Isi.</p>", title="Judul", date="Sabtu, 10 Des 2022 07:16 WIB"):
    return (
        f'<article class="detail"><h1 class="detail__title">{title}</h1><div class="detail__date">{date}</div>'
        f'<div class="detail__body"><div class="detail__body-text">{body}</div></div></article>'
    )


def cards(*links):
    return "".join(f'<div class="media"><a class="media__link" href="{link}"></a></div>' for link in links)


def install(project):
    for folder in ("tasks", "extract", "validate", "transform", "load", "data/sample"):
        shutil.copytree(REPOSITORY / folder, project.root / folder)
    project.declare("from tasks.web_text import WebText")
    os.environ["NEWS_DELAY"] = "0"


def run(project, *names, **settings):
    result = project.cli("run", *names, env=settings)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_sample_loads_offline_and_gives_way_to_the_real_site(embedded_project, web):
    def table():
        query = "SELECT url, title, author, published_at AT TIME ZONE 'UTC' AS at, body FROM web_text ORDER BY url"
        return list(csv.DictReader(embedded_project.cli("sql", query).stdout.splitlines(keepends=True)))

    install(embedded_project)
    run(embedded_project)
    rows = table()
    assert [(row["url"].split("/")[4], row["author"], row["at"], row["body"].count("\n\n") + 1) for row in rows] == [
        ("d-1002", "Tim Niaga", "2023-12-28 09:45:00", 2),
        ("d-1005", "Tim Gawai", "2024-08-11 12:15:00", 3),
        ("d-1006", "Redaksi Contoh", "2024-08-12 02:30:00", 3),
        ("d-1003", "", "2024-05-30 15:40:00", 2),
        ("d-1004", "Redaksi Contoh", "2024-08-10 00:05:00", 4),
    ]
    assert rows[1]["body"].endswith("habis.\n\nCara ketiga adalah memakai pengisi daya yang sesuai.")
    (edited,) = embedded_project.root.glob("data/sample/news/business/*/*.html")
    edited.write_text(article(title="Diubah"))
    run(embedded_project, "web_text")
    assert [row["title"] for row in table()] == ["Diubah", *(row["title"] for row in rows[1:])]
    web.routes |= {"/indeks": cards("/a"), "/a": article(title="Kafe\u0301\u200b")}
    run(embedded_project, "web_text", NEWS_INDEX_URL=f"{web.url}/indeks")
    assert [row["title"] for row in table()] == ["Kafé"]


def test_it_reads_nine_pages_and_looks_again_only_when_due_or_named(project, web, warehouse):
    install(project)
    for number in range(1, 12):
        web.routes[f"/indeks?page={number}"] = cards(f"/a/d-{number}/x", "/fotoinet/d-1/x")
        web.routes[f"/a/d-{number}/x"] = article(date="kemarin" if number == 5 else "1 Mei 2024 10:00 WIB")
    os.environ["NEWS_INDEX_URL"] = f"{web.url}/indeks?page={{page}}"
    run(project)
    assert warehouse.value("SELECT count(*) FROM web_text") == 8
    assert [reject[0] for reject in warehouse.rejects()] == [f"{web.url}/a/d-5/x"]
    assert warehouse.types("web_text") == dict.fromkeys(["url", "title", "author", "body"], "text") | {
        "published_at": "timestamp with time zone"
    }
    web.requests.clear()
    assert "not due" in run(project)
    assert web.paths == []
    run(project, "web_text")
    assert web.paths == ["/indeks?page=1"]


@pytest.mark.parametrize(
    ("address", "html", "after"),
    [
        ("/indeks", "", "/indeks?page=2"),
        ("/indeks", '<a href="/indeks/3">3</a><a href="/indeks/2">2</a>', "/indeks/2"),
        ("/indeks/", "", "/indeks/2"),
        ("/indeks/1", "", "/indeks/2"),
        ("/indeks/8?date=1", "", "/indeks/9?date=1"),
        ("/indeks?page=", "", "/indeks?page=2"),
        ("/indeks?page=2&date=1", "", "/indeks?page=3&date=1"),
        ("/indeks?date=1", "", "/indeks?date=1&page=2"),
    ],
)
def test_the_index_is_paged_in_either_form(address, html, after):
    assert extract["next_index"](page_of(html, f"https://example.org{address}")) == f"https://example.org{after}"


@pytest.mark.parametrize(
    ("address", "html", "after"),
    [
        ("/d-1/b", '<a href="/d-1/b/1">1</a><a href="/d-1/b/2">2</a>', "/d-1/b/2"),
        ("/d-1/b?page=2", '<a href="?page=3">Selanjutnya</a>', "/d-1/b?page=3"),
        ("/d-1/b/2", '<a href="/d-1/b">1</a><a href="/d-2/c">Selanjutnya</a><a href="http://[">3</a>', None),
        ("/berita/7", '<a href="/berita/8">Judul lain</a>', None),
        ("/berita/7", '<a href="/berita/7/2">2</a>', "/berita/7/2"),
    ],
)
def test_only_an_articles_own_pager_leads_to_a_further_page(address, html, after):
    found = extract["next_page"](page_of(html, f"https://example.org{address}"))
    assert found == (after and f"https://example.org{after}")


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<strong>Bogor</strong> - Satu.<br><br>Dua.<br>Tiga.<strong>(abc/def)</strong>", "Satu.\n\nDua.\nTiga."),
        ("<p><b>Cape Canaveral - </b>Satu.</p><p>(Content Promotion/Toko)</p>", "Satu."),
        ("<p><strong>Ponsel</strong> baru - dan murah.</p>", "Ponsel baru - dan murah."),
        ("<p>Di www.<a>example</a>.org<div class=paradetail>ADVERTISEMENT</div>Dua.</p>", "Di www.example.org\n\nDua."),
        ("<p>Satu. <strong>Baca juga: </strong><a href=/x>Lain</a> Dua.</p>", "Satu. Dua."),
        ("<p>Satu.</p><p><b>Baca juga:</b> Lain</p><p>Baca juga bukunya.</p>", "Satu.\n\nBaca juga bukunya."),
        ("<p>Simak video berikut.</p><p><b>Simak juga 'Lain':</b></p><p>[Gambas:Youtube]</p>", "Simak video berikut."),
        ("<p>Pada Senin <b>(4/3)</b> pagi <b>(ya/tidak)</b>.</p>", "Pada Senin (4/3) pagi (ya/tidak)."),
        ("<div>Daftar Isi<ul><li><a href=#a>A</a></li></ul></div><h2>A</h2><p>Satu.</p>", "A\n\nSatu."),
        ('<table><tr><td>RAM</td><td>8 GB</td></tr><tr><td>Layar</td><td>6"</td></tr></table>', 'RAM 8 GB\nLayar 6"'),
        ("<p>Satu\n  baris&nbsp;saja.<!-- x --></p><p>Selanjutnya Layar&gt;&gt;&gt;</p>", "Satu baris saja."),
    ],
)
def test_noise_goes_and_sentences_stay(html, text):
    assert extract["parse"](page_of(article(html)))["body"] == text


def test_a_body_of_noise_alone_is_not_an_article():
    with pytest.raises(ValueError, match="holds no text"):
        extract["parse"](page_of(article("<strong>Jakarta</strong> - <p>[Gambas:Video 20detik]</p>")))


def test_an_author_loses_the_desk():
    bylines = ["Tim Uji-Coba - detikInet", "detikTV - detikInet", " - detikInet", "Tim detikcom", ""]
    assert list(map(extract["author"], bylines)) == ["Tim Uji-Coba", "detikTV", None, "Tim detikcom", None]


def test_dates_in_the_three_zones_become_points_in_time():
    dates = ["Senin, 1 Agustus 2022 07:00 WIB", "01 Agu 2022 08:00 WITA", "Senin, 01 Agt 2022 - 09.00 WIT"]
    assert set(timestamps(pd.Series(dates))) == {datetime(2022, 8, 1, tzinfo=UTC)}
    months = ["Jan", "Feb", "Mar", "Apr", "Mei", "Jun", "Jul", "Agu", "Sep", "Okt", "Nov", "Des"]
    times = timestamps(pd.Series([f"15 {month} 2023 12:00 WIB" for month in months]))
    assert times.dt.month.tolist() == list(range(1, 13))
    for unreadable in ["31 Feb 2023 12:00 WIB", "1 Xyz 2023 12:00 WIB", "1 Mei 2023 12:00", "3 jam yang lalu", None]:
        assert timestamps(pd.Series([unreadable])).isna().all()


def test_the_saved_article_loads_clean_and_the_other_template_is_rejected(project, web, warehouse):
    web.routes["/a"] = real_data("news/inet_article_2022-12.html").read_bytes()
    web.routes["/b"] = real_data("news/sport_longform_other_template.html").read_bytes()
    web.routes["/indeks"] = web.routes["/indeks?page=2"] = cards("/b", "/a")
    install(project)
    run(project, NEWS_INDEX_URL=f"{web.url}/indeks")
    ((title, author, published_at, body),) = warehouse.rows("SELECT title, author, published_at, body FROM web_text")
    assert (title, author) == ("Bos Kripto yang Bangkrut Ngeles Soal Hobi Beli Rumah Mewah", "Fino Yurio Kristo")
    assert published_at == datetime(2022, 12, 10, 7, 16, tzinfo=WIB)
    assert body.startswith("Salah satu fakta")
    assert "\n\nDalam pembelaannya dilansir New York Post" in body
    assert body.endswith("kata sang juru bicara.")
    assert len(body.split("\n\n")) == 7
    noise = ["ADVERTISEMENT", "SCROLL", "Baca juga", "Juragan", "Simak Video", "Gambas", "Jakarta", "fyk", "Getty"]
    assert [word for word in noise if word in body] == []
    ((url, _, reason, _),) = warehouse.rejects()
    assert (url, reason[:32]) == (f"{web.url}/b", "nothing matches '.detail__title'")


def test_the_saved_home_pages_cards_give_articles_but_no_videos_or_galleries():
    page = page_of(real_data("news/www_homepage_2022-11.html").read_text())
    links = {
        link for link in page.links(extract["source"].links) if "//inet." in link or "//20." in link or "/foto-" in link
    }
    kept = [link for link in links if not any(re.search(pattern, link) for pattern in extract["source"].skip)]
    assert (len(links), [link.split("/")[4] for link in kept]) == (8, ["d-6383908"])


def test_all_saved_dates_and_authors_parse():
    saved = pd.read_csv(real_data("news/raw_web_text_data.csv"))
    times = timestamps(saved["date"])
    assert (times.count(), times[0]) == (136, datetime(2024, 3, 4, 18, 45, tzinfo=WIB))
    assert [f"{extract['author'](byline)} - detikInet" for byline in saved["author"]] == saved["author"].tolist()
