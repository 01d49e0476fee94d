from extract.sales import source
from headrace import Pipeline
from load.sales import into
from transform.sales import transform
from validate.sales import checks, columns


class Sales(Pipeline):
    source = source
    columns = columns
    checks = checks
    transform = transform
    into = into
