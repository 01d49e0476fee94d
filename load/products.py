from headrace import Table

into = Table("products", mode="mirror")
