# A folder of PDFs. It needs the extra `pdf`:  pip install ".[pdf]"
name: invoices
sources: [invoices]   # Relative to this file, and read to any depth.

targetSchema:
  - {path: number, type: string, inferenceType: explicit, required: true, description: The invoice's number}
  - {path: issued, type: date, description: The day on which it was issued}
  # A file without a required field does not fail. The summary counts it.
  - {path: total, type: number, inferenceType: explicit, required: true, description: The amount due in euros}

# Rules need no key, and suit documents with one layout. `traverse prepare FILE` prints the text that they match.
# For mixed layouts use a model: set OPENAI_API_KEY and replace this block with:
#   provider: {type: openai, model: NAME}
#   budget: {maxProviderCalls: 100}
provider:
  type: rules
  rules:
    number: {label: Invoice number}
    issued: {label: Issued}
    total: {label: [Total, Amount due], decimal: "."}
