# A nightly price watch. Runs with one name are a series, and each is compared with the one before.
name: prices
sources:   # For a long list:  sourcesFile: urls.csv
  - http://127.0.0.1:8000/anchor.html
  - http://127.0.0.1:8000/fender.html

# `traverse schedule add job.yaml` stores the job, and any running `traverse worker` fires it.
schedule: {cron: "0 3 * * *", timezone: Europe/Berlin}

# Gets `run.finished` every night, and `values.changed` when a value differs. Both are signed with
# TRAVERSE_WEBHOOK_SECRET; receiver.py shows how to check that.
webhook: {url: http://127.0.0.1:9000/hook}

fetch:
  minDelayMs: 0   # Remove this for a site that is not yours, to fetch one page a second.

targetSchema:
  - {path: price, type: number, inferenceType: explicit, required: true, description: Today's price in euros}
  - {path: inStock, type: boolean}

# Rules need no key. To use a model, set OPENAI_API_KEY and replace this block with the lines below.
# A page whose text has not changed costs no call.
#   provider: {type: openai, model: NAME}
#   budget: {maxProviderCalls: 100}   # For each night.
provider:
  type: rules
  rules:
    price: {label: Price, decimal: "."}
    inStock: {label: In stock}
