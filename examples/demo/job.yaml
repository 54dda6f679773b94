name: demo
sources: [http://127.0.0.1:8000/index.html]
crawl: {maxPages: 20}
fetch: {minDelayMs: 0}
targetSchema:
  - {path: sku, type: string, inferenceType: explicit}
  - {path: price, type: number, inferenceType: explicit}
provider:
  type: rules
  rules:
    sku: {label: SKU}
    price: {label: Price}
