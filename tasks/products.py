from extract.products import source
from headrace import Pipeline
from load.products import into
from transform.products import transform
from validate.products import checks, columns


class Products(Pipeline):
    source = source
    columns = columns
    checks = checks
    transform = transform
    into = into
