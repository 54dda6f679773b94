# A listing: several items on each page, and a link to the next page.
name: boats
sources: [http://127.0.0.1:8000/boats-1.html]

crawl:
  include: ["/boats-*"]   # Follow the pagination, and no other link.
  maxPages: 50

fetch:
  minDelayMs: 0   # Remove this for a site that is not yours, to fetch one page a second.

# `[]` marks a repeated item. `export --format records` keeps each boat's fields together.
targetSchema:
  - {path: "boats[].name", type: string, inferenceType: explicit, required: true}
  - {path: "boats[].built", type: number, inferenceType: explicit, description: The year in which it was built}
  - {path: "boats[].price", type: number, inferenceType: explicit, description: The asking price in euros}

# Rules need no key. They match the Markdown that `traverse prepare URL` prints.
# To use a model, set OPENAI_API_KEY and replace this block with:
#   provider: {type: openai, model: NAME}
#   budget: {maxProviderCalls: 100}
provider:
  type: rules
  rules:
    boats[].name: {pattern: '^## (.+)'}
    boats[].built: {label: Built}
    boats[].price: {label: Price, decimal: "."}
