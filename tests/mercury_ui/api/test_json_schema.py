"""`response_format`, through the real client."""

import enum
import json
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import openai
import pytest
from pydantic import BaseModel, Field, create_model

from engine import Message
from engine.uses.extract import EXTRACT
from engine.uses.extract.fields import format_form
from mercury_ui.uses.extract.api import request_in
from mercury_ui.uses.extract.json_schema import UnfitError, read_schema


class Topic(enum.Enum):
    BILLING = "billing"
    LOGIN = "login"


class Ticket(BaseModel):
    customer_name: str | None = Field(description="Who wrote it")
    amount: float | None
    fax_number: str | None
    wants_refund: bool
    sentiment: Literal["positive", "negative"] | None
    topic: Topic


TICKET = "You charged me $49.50 twice, which is awful. Please refund one payment. Dana Wolfe"


@pytest.fixture
def parse(client, host, tiny_extract, monkeypatch):
    def ask(schema, document=TICKET, model=tiny_extract):
        monkeypatch.setitem(host.models, EXTRACT, model)
        messages = [
            {"role": "system", "content": "Extract."},
            {"role": "user", "content": document},
        ]
        request = {"model": model.identity.name, "messages": messages, "response_format": schema}
        return client.chat.completions.parse(**request).choices[0].message

    return ask


def test_a_pydantic_class_is_a_form(parse):
    assert format_form(read_schema(Ticket.model_json_schema(), "").fields()) == (
        'customer_name: "Who wrote it", amount: number, fax_number, wants_refund*: boolean, '
        "sentiment: positive|negative, topic*: billing|login"
    )
    assert isinstance(parse(Ticket).parsed, Ticket)


def test_a_required_field_that_the_document_lacks_is_a_refusal_and_never_made_up(parse):
    message = parse(create_model("Order", quantity=(int, ...)), "no figures here")
    assert (message.parsed, message.content) == (None, None)
    assert "does not give quantity" in message.refusal


@pytest.mark.parametrize(
    ("kind", "place"),
    [
        (list[Topic], "properties.x.items"),
        (list[list[str]], "properties.x.items"),
        (dict[str, str], "properties.x"),
        (bool | str, "properties.x"),
        (set[str], "properties.x.uniqueItems"),
    ],
)
def test_what_it_cannot_honour_is_refused_by_name(parse, kind, place):
    with pytest.raises(openai.BadRequestError) as refusal:
        parse(create_model("Form", x=(kind, ...)))
    assert refusal.value.param == f"response_format.json_schema.schema.{place}"


class Line(BaseModel):
    name: str
    count: int = 1


@pytest.mark.parametrize(
    ("kind", "asked", "found", "replied"),
    [
        (list[str], "x: list", {"x": []}, []),
        (list[float], "x: list of numbers", {"x": [1.5]}, [1.5]),
        (
            list[Line],
            "x: [name, count: integer]",
            {"x": [{"name": "a", "count": None}]},
            [{"name": "a", "count": 1}],
        ),
        (Line | None, "x.name, x.count: integer", {"x.name": None, "x.count": None}, None),
        (
            Line,
            "x.name, x.count: integer",
            {"x.name": "a", "x.count": 2},
            {"name": "a", "count": 2},
        ),
        (Annotated[str, Field(default="USD")], "x", {"x": None}, "USD"),
        (Annotated[int, Field(ge=-(2**53), le=2**53)], "x: integer", {"x": 3}, 3),
        (Annotated[int, Field(le=2)], "x: integer", {"x": 3}, "less than or equal to 2"),
        (date, "x", {"x": "2027-03-04"}, "2027-03-04"),
        (date, "x", {"x": "Monday 15th March 2027"}, "2027-03-15"),
        (date, "x", {"x": "03/04/2027"}, "has two readings"),
        (date, "x", {"x": "9 June"}, "is not whole"),
        (Decimal, "x", {"x": "$84.20"}, 84.2),
        (int | str, "x", {"x": "A-99231"}, "A-99231"),
        (int | str, "x", {"x": "007"}, "007"),
        (Literal["a", "b"] | str, "x", {"x": "c"}, "c"),
    ],
)
def test_what_is_asked_for_each_type_and_what_is_replied(kind, asked, found, replied):
    root = read_schema(create_model("Form", x=kind).model_json_schema(), "")
    assert format_form(root.fields()) == asked
    try:
        assert root.conformed(found) == {"x": replied}
    except UnfitError as refusal:
        assert f" {replied}" in str(refusal)  # noqa: PT017


@pytest.mark.parametrize(
    ("said", "document"),
    [
        ([("user", "Al owes 4."), ("user", "Extract the fields.")], "Al owes 4."),
        (
            [
                ("system", "Be exact."),
                ("user", "Al owes 4."),
                ("assistant", "Yes?"),
                ("user", "Bo too."),
            ],
            "Al owes 4.\n\nBo too.",
        ),
        ([("user", "Al owes 4."), ("assistant", '{"a": 4}'), ("user", "Bo owes 5.")], "Bo owes 5."),
        (
            [("user", "Al."), ("assistant", "{}"), ("user", "Fill tank 4 for Bo")],
            "Fill tank 4 for Bo",
        ),
        ([("system", "Al owes 4."), ("user", "Extract it")], "Al owes 4.\n\nExtract it"),
    ],
)
def test_the_document_may_be_in_an_earlier_message(said, document):
    assert request_in([Message(*message) for message in said]) == [Message("user", document)]


@pytest.mark.parametrize(
    "choice", ["auto", "required", {"type": "function", "function": {"name": "Ticket"}}]
)
def test_a_schema_may_come_as_a_tool_and_the_reply_says_what_is_unsure(
    client, host, tiny_extract, monkeypatch, choice
):
    monkeypatch.setitem(host.models, EXTRACT, tiny_extract)
    request = {
        "model": tiny_extract.identity.name,
        "messages": [{"role": "user", "content": TICKET}],
        "tools": [openai.pydantic_function_tool(Ticket)],
        "tool_choice": choice,
    }
    whole = client.chat.completions.parse(**request).choices[0]
    with client.chat.completions.stream(**request) as stream:
        streamed = stream.get_final_completion().choices[0]
    for reply in (whole, streamed):
        assert isinstance(reply.message.tool_calls[0].function.parsed_arguments, Ticket)
        assert reply.finish_reason == "tool_calls"
    assert whole.unsure == [field["name"] for field in whole.fields if field["unsure"]] != []


def test_the_responses_route_names_the_one_to_use(client):
    with pytest.raises(openai.NotFoundError, match="Use /v1/chat/completions"):
        client.responses.create(model="builtin-extract", input="Hi")


def test_another_models_refusal_points_here(client):
    with pytest.raises(openai.BadRequestError, match="builtin-extract"):
        client.chat.completions.parse(
            model="", messages=[{"role": "user", "content": "Hi"}], response_format=Ticket
        )


def test_a_stream_sends_the_json_once_and_a_diffusing_one_each_guess(
    client, host, tiny_extract, monkeypatch
):
    monkeypatch.setitem(host.models, EXTRACT, tiny_extract)

    def pieces(**ours):
        chunks = client.chat.completions.create(
            model=tiny_extract.identity.name,
            messages=[{"role": "user", "content": TICKET}],
            stream=True,
            extra_body={"fields": "a, b", "sampler": "confidence", "diffusion_steps": 2, **ours},
        )
        return [text for chunk in chunks if (text := chunk.choices[0].delta.content)]

    (whole,), canvases = pieces(), pieces(diffusing=True)
    assert (len(canvases), canvases[-1]) == (2, whole)
    assert list(json.loads(canvases[0])) == ["a", "b"]


def test_real_parse_gives_the_right_object(parse, builtin_extract):
    assert parse(Ticket, model=builtin_extract).parsed == Ticket(
        customer_name="Dana Wolfe",
        amount=49.5,
        fax_number=None,
        wants_refund=True,
        sentiment="negative",
        topic=Topic.BILLING,
    )


@pytest.mark.parametrize(
    ("document", "kinds", "right"),
    [
        (
            "Orla Quill booked a table for Friday.",
            {"name": str, "blood_type": Literal["A", "B", "AB", "O"] | None},
            ["Orla Quill", None],
        ),
        (
            "Owner Tom Reed brought his beagle Biscuit on 3 May. The next visit is on 9 June.",
            {
                "name": Annotated[str, Field(description="The name of the pet, not of its owner")],
                "date": Annotated[
                    str, Field(description="The date of the next visit, not of this one")
                ],
            },
            ["Biscuit", "9 June"],
        ),
        (
            "Lease for Orla Quill. Move-in date: 2027-03-15.",
            {"tenant": str, "move_in": date},
            ["Orla Quill", date(2027, 3, 15)],
        ),
        (
            "Receipt from Fenwick Paper. Total: $84.20.",
            {"vendor": str, "total": Decimal},
            ["Fenwick Paper", Decimal("84.2")],
        ),
        (
            "Orla Quill ordered two lamps.",
            {"customer": str, "quantity": int, "currency": (str, "USD")},
            ["Orla Quill", 2, "USD"],
        ),
    ],
    ids=["absent enum", "descriptions", "date", "decimal", "default"],
)
def test_real_parse_honours_the_schema(parse, builtin_extract, document, kinds, right):
    parsed = parse(create_model("Form", **kinds), document, builtin_extract).parsed
    assert list(parsed.model_dump().values()) == right
