apiVersion: v2
name: tablewatch
description: Tells a data team that a table is late, empty, short or duplicated.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
