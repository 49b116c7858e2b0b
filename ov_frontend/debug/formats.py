"""A listing as text, dot or a page. Names come from files, so each format makes them harmless."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from importlib import resources

from .layers import label
from .listing import Entry, Listing

COLOURS = {
    "input": "#ffd98a",
    "weight": "#e3e6ea",
    "cache": "#9fe0b4",
    "state": "#8fdde0",
    "scratch": "#f0e6d2",
    "view": "#ffffff",
    "write": "#f7b3ab",
    "node": "#c5d8fa",
}


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def as_text(listing: Listing) -> str:
    return "".join(printable(line).rstrip() + "\n" for line in _text_lines(listing))


def _sizes(sizes: list[str]) -> str:
    return f"[ {', '.join(size.rjust(5) for size in sizes)}]" if sizes else ""


def _columns(entry: Entry, middle: str) -> str:
    return f"{_sizes(entry.shape):44} {middle}{_sizes(entry.strides)} {entry.type}"


def _text_lines(listing: Listing) -> Iterator[str]:
    for section, facts in listing.facts.items():
        yield f"=== {section.upper()} ==="
        yield from (f"{name} = {value}" for name, value in facts.items())
    nodes = [entry for entry in listing.shown if entry.src]
    yield from (
        "=== GRAPH ===",
        f"n_nodes = {len(nodes)}",
        f" nodes  {'shape':45}{'op':21}{'name':45}stride, in elements",
    )
    for node in nodes:
        notes = [f"view_offs={node.offset}"] * (node.root is not None) + [f"{k}={v}" for k, v in node.attrs.items()]
        yield f" - {node.id:3}: {_columns(node, f'{node.op:20} {node.name:45}')} {' '.join(notes)}"
        for slot, source in enumerate(listing.entries[place] for place in node.src):
            yield " " * 8 + _columns(source, f"{slot:6}: {source.op:12} {f'{source.name} #{source.id}'.strip():45}")
    leaves = [entry for entry in listing.shown_with_sources if not entry.src]
    yield f"n_leafs = {len(leaves)}"
    for leaf in leaves:
        purpose = ": ".join(filter(None, (leaf.kind, leaf.role)))
        yield f" - {leaf.id:3}: {_sizes(leaf.shape):44} {leaf.type:8} {leaf.name:45} {purpose}"
    aliases: dict[int, list[Entry]] = defaultdict(list)
    for entry in listing.shown_with_sources:
        if entry.root is not None:
            aliases[entry.root].append(entry)
    yield from ["=== ALIASES ==="] * bool(aliases)
    for root, views in sorted(aliases.items()):
        listed = ", ".join(f"{x.op} #{x.id} at {x.offset}{' (writes)' * (x.kind == 'write')}" for x in views)
        yield f"#{root} {listing.entries[root].name}: {listed}"


def as_dot(listing: Listing) -> str:
    def quoted(*lines: str) -> str:
        escaped = (
            printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines if line
        )
        return '"' + "\\n".join(escaped) + '"'

    layers: dict[int, list[Entry]] = defaultdict(list)
    for entry in listing.shown_with_sources:
        layers[entry.layer].append(entry)
    lines = [f"digraph {quoted(listing.title)} {{", '  node [shape=box, style="filled,rounded", fontname=Helvetica];']
    for index, (layer, entries) in enumerate(sorted(layers.items())):
        lines.append(f"  subgraph cluster_{index} {{ label={quoted(label(layer))};")
        for x in entries:
            text = quoted(x.op if x.src else x.role, x.name, f"{x.type}[{', '.join(x.shape)}]")
            lines.append(f'    n{x.id} [label={text}, fillcolor="{COLOURS[x.kind]}"];')
        lines.append("  }")
    lines += [f"  n{source} -> n{entry.id};" for entry in listing.shown for source in entry.src]
    return "\n".join([*lines, "}\n"])


def as_data(listing: Listing) -> dict[str, object]:
    entries = [asdict(entry) | {"layer": label(entry.layer)} for entry in listing.shown_with_sources]
    return {"title": listing.title, "facts": listing.facts, "entries": entries}


def as_html(listing: Listing) -> str:
    page, script, style = (
        resources.files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "js", "css")
    )
    # Without a "<", nothing in the data can end its element.
    data = json.dumps(as_data(listing) | {"colours": COLOURS}, separators=(",", ":")).replace("<", "\\u003c")
    return page.replace("/*STYLE*/", style).replace("/*SCRIPT*/", script).replace("/*DATA*/", data)
