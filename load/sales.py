from headrace import Table

into = Table("sales", mode="mirror")
