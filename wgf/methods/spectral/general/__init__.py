"""Flows that are no mere relaxation: sums of terms, SDEs, absorbing walls and steady states."""
