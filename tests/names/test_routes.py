import random
import string

import pytest

from bperf_gui.names.routes import endpoint_name, generalised, grpc_name


@pytest.mark.parametrize(
    ("method", "url", "name"),
    [
        ("GET", "/orders/17", "GET /orders/{id}"),
        ("get", "http://shop:8080/api/v2/orders/17/items/?page=2#top", "GET /api/v2/orders/{id}/items/"),
        ("GET", "https://ann:pa/ss@shop/cart", "GET /cart"),
        ("GET", "http://shop:80/to/ann@example.com", "GET /to/{id}"),
        ("GET", "http://shop?token=abc", "GET /"),
        ("POST", "/find/ann%40example.com", "POST /find/{id}"),
        ("GET", "/a/550e8400-e29b-41d4-a716-446655440000", "GET /a/{id}"),
        ("GET", "/cart;jsessionid=abc", "GET /cart"),
        ("GET", "/users/alice/orders", "GET /users/{id}/orders"),
        ("GET", "/account/balance/queue/first", "GET /account/balance/queue/first"),
        ("GET", "/users/me", "GET /users/me"),
        ("GET", "/password-reset/opensesame", "GET /password-reset/{id}"),
        ("GET", "/static/app.3f9a.js", "GET /static/{id}.js"),
        ("GET", "/wp-admin/index.php", "GET /wp-admin/index.php"),
        (
            "GET",
            "/healthz/graphql/getUserById/recommendations",
            "GET /healthz/graphql/getUserById/recommendations",
        ),
        ("GET", "/x/deadbeefcafe", "GET /x/{id}"),
        ("CONNECT", "bank.example:443", "CONNECT {id}"),
        ("", "/product/[id]", "/product/{id}"),
        ("", "GET /product/7", "GET /product/{id}"),
        ("", "Open order 17 of ann@example.com", "Open order {id} of {id}"),
        ("s3cr3t", "/", "/"),
    ],
)
def test_only_the_plain_words_of_a_path_are_kept(method, url, name):
    assert endpoint_name(method, url) == name
    assert endpoint_name("", name) == name


@pytest.mark.parametrize("alphabet", [string.ascii_letters, string.hexdigits, string.ascii_lowercase])
def test_random_tokens_are_masked(alphabet):
    chance = random.Random(1)
    tokens = ["".join(chance.choices(alphabet, k=chance.randint(16, 40))) for _ in range(1000)]
    assert {endpoint_name("GET", f"/files/{token}") for token in tokens} == {"GET /files/{id}"}


def test_words_that_vary_like_values_are_masked_and_routes_stay():
    towns = ["oslo", "rome", "bern", "lima", "paris", "cairo", "tokyo", "delhi"]
    uses = {f"GET /wiki/{town}/talk": 1 for town in towns} | {"GET /wiki/search": 90, "GET /about": 1}
    assert set(generalised(uses).values()) == {"GET /wiki/{id}/talk", "GET /wiki/search", "GET /about"}


def test_a_token_that_reads_like_a_word_is_masked_among_its_fellows():
    uses = {"GET /s/{id}": 96, "GET /s/bolimate": 1, "GET /s/queue": 50}
    assert set(generalised(uses).values()) == {"GET /s/{id}", "GET /s/queue"}


def test_a_grpc_method_is_kept_whole():
    assert grpc_name("/shop.v1.Prices2/GetV2") == "gRPC /shop.v1.Prices2/GetV2"
    assert grpc_name("/Prices/Get?key=17") == "gRPC /Prices/Get"
