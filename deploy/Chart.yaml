apiVersion: v2
name: offcut
description: Deletes expired backups, dropped tables and orphaned directories, and proves first that nothing uses them
type: application
version: 0.1.0
appVersion: 0.1.0
