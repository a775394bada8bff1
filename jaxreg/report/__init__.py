"""Draw saved results: one offline HTML page, and its figures and tables as files."""

from jaxreg.report.page import write_report

__all__ = ["write_report"]
