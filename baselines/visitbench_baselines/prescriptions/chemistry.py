"""From SMILES strings to molecular graphs and BRICS fragments. The only code that imports RDKit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import BRICS
from scipy import sparse

from visitbench.core.schema import Schema
from visitbench_baselines.prescriptions.matrices import averaging, tally

Features = tuple[int, ...]
Surroundings = tuple[Features, tuple[tuple[Features, Features], ...]]
"""An atom, and each neighbouring atom with its bond."""


@dataclass(frozen=True)
class Graph:
    """One molecule, or several side by side."""

    atoms: tuple[Features, ...]
    neighbours: tuple[tuple[tuple[int, Features], ...], ...]
    """For each atom: each neighbour's number, with the bond to it."""
    sizes: tuple[int, ...]
    """The atoms in each molecule."""

    @classmethod
    def joined(cls, graphs: Sequence["Graph"]) -> "Graph":
        atoms: list[Features] = []
        neighbours: list[tuple[tuple[int, Features], ...]] = []
        for graph in graphs:
            neighbours += [tuple((len(atoms) + atom, bond) for atom, bond in row) for row in graph.neighbours]
            atoms += graph.atoms
        return cls(tuple(atoms), tuple(neighbours), tuple(len(graph.atoms) for graph in graphs))

    def surroundings(self) -> list[Surroundings]:
        """Each atom's radius-1 fingerprint."""
        return [
            (atom, tuple(sorted((self.atoms[other], bond) for other, bond in row)))
            for atom, row in zip(self.atoms, self.neighbours, strict=True)
        ]

    def membership(self) -> sparse.csr_array:
        """(molecules, atoms)."""
        return tally(
            range(end - size, end) for size, end in zip(self.sizes, np.cumsum(self.sizes), strict=True)
        )[0]


def _parse(smiles: str) -> Chem.Mol | None:
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles)
    return molecule if molecule is not None and molecule.GetNumAtoms() else None


def _graph(molecule: Chem.Mol, atom_features: Sequence[str], bond_features: Sequence[str]) -> Graph:
    def describe(thing: Chem.Atom | Chem.Bond, getters: Sequence[str]) -> Features:
        return tuple(int(getattr(thing, getter)()) for getter in getters)

    atoms = list(molecule.GetAtoms())
    neighbours = (
        tuple(
            (bond.GetOtherAtomIdx(atom.GetIdx()), describe(bond, bond_features)) for bond in atom.GetBonds()
        )
        for atom in atoms
    )
    return Graph(tuple(describe(atom, atom_features) for atom in atoms), tuple(neighbours), (len(atoms),))


@cache
def element_graph(smiles: str) -> Graph:
    """SafeDrug's view: hydrogens are atoms, and an atom is its element and whether it is aromatic."""
    return _graph(Chem.AddHs(_parse(smiles)), ("GetAtomicNum", "GetIsAromatic"), ("GetBondType",))


@cache
def featured_graph(smiles: str) -> Graph:
    """MoleRec's view: heavy atoms and bonds with the Open Graph Benchmark's nine and three features."""
    atom_features = (
        "GetAtomicNum",
        "GetChiralTag",
        "GetTotalDegree",
        "GetFormalCharge",
        "GetTotalNumHs",
        "GetNumRadicalElectrons",
        "GetHybridization",
        "GetIsAromatic",
        "IsInRing",
    )
    return _graph(_parse(smiles), atom_features, ("GetBondType", "GetStereo", "GetIsConjugated"))


@cache
def fragments_of(smiles: str) -> tuple[str, ...]:
    """The distinct pieces left when every BRICS bond is cut; none if RDKit cannot read the molecule."""
    if (molecule := _parse(smiles)) is None:
        return ()
    pieces = Chem.MolToSmiles(BRICS.BreakBRICSBonds(molecule)).split(".")
    return tuple(sorted({piece for piece in pieces if _parse(piece) is not None}))


@dataclass(frozen=True)
class Formulary:
    """The labels' molecules and fragments.

    A label without a readable molecule gets a stand-in molecule and a stand-in fragment of its own, whose
    vectors are learned. Stand-ins are numbered after the real ones.
    """

    molecules: list[str]
    fragments: list[str]
    stand_ins: int
    mean_of_molecules: sparse.csr_array
    """(labels, molecules + stand-ins)."""
    has_fragment: np.ndarray
    """(labels, fragments + stand-ins), boolean."""

    @classmethod
    def of(cls, schema: Schema, per_drug: int) -> "Formulary":
        listed = schema.molecules or [()] * len(schema.labels)
        chosen = [list(islice(filter(fragments_of, row), per_drug)) for row in listed]
        has_molecule, molecules = tally(chosen)
        has_fragment, fragments = tally(
            [piece for one in row for piece in fragments_of(one)] for row in chosen
        )
        stand_in, missing = tally([] if row else [label] for label, row in enumerate(chosen))
        return cls(
            molecules,
            fragments,
            len(missing),
            averaging(sparse.hstack([has_molecule, stand_in], format="csr")),
            sparse.hstack([has_fragment, stand_in]).toarray() > 0,
        )
