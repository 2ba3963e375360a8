<!doctype html>
<html lang="en" data-theme="light">
<head>
<meta charset="utf-8">
<title>flannlib: does it beat naive?</title>
<link rel="stylesheet" href="_static/pygments.css">
<script>window.MathJax = { options: { processHtmlClass: "math", ignoreHtmlClass: "mathjax_ignore", enableMenu: false } };</script>
<script src="_static/mathjax/tex-chtml.js"></script>
<style>
@page { size: A4; margin: 20mm 19mm; @bottom-center { content: counter(page); font: 9pt serif; } }
body { font: 10pt/1.45 Georgia, "DejaVu Serif", serif; margin: 0; }
h1, h2, h3, table, summary, .figure-caption, .table-caption { font-family: sans-serif; }
h1, h2, h3, summary, .table-caption, .admonition-title, thead { break-after: avoid; }
h1 { font-size: 19pt; line-height: 1.2; }
h2 { font-size: 13pt; margin: 1.4em 0 0.4em; }
article { break-before: page; }
p { margin: 0.6em 0; orphans: 3; widows: 3; }
a { color: inherit; text-decoration: none; }
a[href] { color: #0b5394; }
nav h2 { font-size: 11pt; margin: 1em 0 0.2em; }
nav a { display: flex; justify-content: space-between; border-bottom: 1px dotted #bbb; }
img { display: block; max-width: 86%; max-height: 190mm; margin: 1em auto 0; break-after: avoid; }
figure { margin: 1em 0; break-inside: avoid; }
pre { font-size: 7.6pt; line-height: 1.35; white-space: pre-wrap; margin: 0.6em 0; padding: 0.5em; }
pre { border-left: 2px solid #ccc; orphans: 4; widows: 4; }
code { font-size: 0.88em; }
.output pre { border-color: transparent; }
table { border-collapse: collapse; font-size: 8pt; margin: 0.4em 0 1.2em; border-block: 1px solid; }
table:not(:has(tr:nth-child(22))), tr, .figure-caption, .table-caption { break-inside: avoid; }
thead { border-bottom: 0.5px solid; }
th, td { padding: 0.12em 0.45em; text-align: left; vertical-align: top; }
:is(th, td) p { margin: 0.15em 0; }
.dataframe:not(.prose) :is(td, thead th) { text-align: right; }
.dataframe:not(.prose) td { white-space: nowrap; }
.dataframe thead th[colspan] { text-align: center !important; }
tbody th { font-weight: normal; }
.figure-caption, .table-caption, figcaption { font-size: 8.5pt; }
.figure-caption { margin-bottom: 1.4em; }
.table-caption { margin-top: 1.4em; }
summary { list-style: none; font-size: 8.5pt; font-weight: bold; }
summary .collapsed { display: none; }
.admonition { border-left: 2px solid #0b5394; padding-left: 0.8em; }
.admonition-title { font-weight: bold; }
.citation > .label { display: none; }
.citation > p { margin-left: 2em; text-indent: -2em; }
</style>
</head>
<body class="mathjax_ignore">
<nav>
<h1>flannlib: does it beat naive?</h1>
{% for caption, names in parts.items() if names %}
<h2>{{ caption or "Contents" }}</h2>
{% for name in names %}{% set id = articles[name]["id"] %}
<a href="#{{ id }}"><span>{{ articles[name].h1.get_text() }}</span> <span>{{ pages.get(id, "") }}</span></a>
{% endfor %}{% endfor %}
</nav>
{% for article in articles.values() %}{{ article.decode() | safe }}{% endfor %}
</body>
</html>
